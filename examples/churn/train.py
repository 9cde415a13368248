"""Training code with two planted faults. schemaops reads it and never runs it."""

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

customers = pd.read_csv("data/train.csv")
held_out = customers["customer_id"].map(lambda key: hash(str(key)) % 5 == 0)
features = ["tenure_months", "monthly_fee", "data_gb", "support_tickets", "rating"]

model = RandomForestClassifier()
model.fit(customers.loc[~held_out, features], customers.loc[~held_out, "churned"])
print(model.score(customers.loc[held_out, features], customers.loc[held_out, "churned"]))

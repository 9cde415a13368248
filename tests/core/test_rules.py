from typing import get_args

from schemaops.core.rules import Trait, checks_by_rule, manual_page, traits_of


def test_pages_use_every_trait_and_no_other_and_do_not_show_them():
    used = {trait for rule in checks_by_rule() for trait in traits_of(rule)}
    assert used == set(get_args(Trait))
    assert not any("<!--" in manual_page(rule) for rule in checks_by_rule())

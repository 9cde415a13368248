- repo: {{ repo }}
  rev: {{ rev }}
  hooks:
    - id: schemaops
{%- if warn_only %}
      args: [--warn-only]
{%- endif %}

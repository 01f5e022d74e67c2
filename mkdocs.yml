site_name: tool4py
site_description: Typed tools for language models
site_dir: build/site
strict: true
hooks: [docs/mkdocs_hooks.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, tool4py]
exclude_docs: |
  *.py
  __pycache__
not_in_nav: /samples/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.indexes, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - admonition
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            # griffe does not see every constructor that attrs writes. A test checks every parameter.
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            extensions: [docs/mkdocs_hooks.py:Doctests, docs/mkdocs_hooks.py:AttrsConstructors]
            filters: public
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_toc: true

nav:
  - Home: index.md
  - Start:
      - start/first-steps.md
      - start/samples.md
      - start/migrating.md
      - changelog.md
  - Write tools:
      - writing/tools.md
      - writing/parameters.md
      - writing/pydantic.md
      - writing/hidden-values.md
      - writing/designing-tools.md
      - writing/openapi.md
      - Built-in tools:
          - writing/builtin-tools.md
          - writing/builtin/files.md
          - writing/builtin/shell.md
          - writing/builtin/database.md
          - writing/builtin/web.md
          - writing/builtin/messages.md
          - writing/builtin/images.md
          - writing/builtin/calculation.md
  - Run them:
      - running/toolkit.md
      - running/repair.md
      - running/approvals.md
      - running/inbox.md
      - running/hooks.md
      - running/command-line.md
  - Connect a model:
      - models/providers.md
      - Frameworks:
          - models/frameworks.md
          - models/frameworks/pydantic-ai.md
          - models/frameworks/langchain.md
          - models/frameworks/openai-agents.md
          - models/frameworks/google-adk.md
          - models/frameworks/claude-agent-sdk.md
      - models/streams.md
      - models/schemas.md
      - models/agent.md
      - models/models.md
      - models/search.md
      - models/code-mode.md
  - Share tools:
      - sharing/skills.md
      - sharing/bundles.md
      - sharing/mcp-server.md
      - sharing/mcp-client.md
  - Deploy:
      - deploying/production.md
      - deploying/security.md
      - deploying/service.md
      - deploying/checks.md
      - deploying/store.md
      - deploying/tracing.md
      - deploying/many-machines.md
      - deploying/workers.md
  - Look inside:
      - inside/extending.md
      - inside/performance.md
      - inside/architecture.md
      - contributing.md
  - API reference:
      - reference/index.md
      - reference/tool4py.md
      - reference/adapters.md
      - reference/agent.md
      - reference/code-mode.md
      - reference/extend.md
      - reference/inbox.md
      - reference/mcp.md
      - reference/openapi.md
      - reference/otel.md
      - reference/temporal.md
      - reference/tools.md

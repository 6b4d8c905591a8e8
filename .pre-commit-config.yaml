repos:
  - repo: local
    hooks:
      - id: format
        name: format
        entry: python dev.py format
        language: system
        types: [python]
        pass_filenames: false
      - id: lint
        name: lint
        entry: python dev.py lint
        language: system
        types: [python]
        pass_filenames: false

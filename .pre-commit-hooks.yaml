- id: decispec-check
  name: decispec check
  description: Validate decision specs.
  entry: decispec check
  language: python
  # Names that end in `spec` or `decispec`, but for those that are known to be other tools' specs.
  files: |
    (?x)^
    (?!(.*[/._-])?(?i:openapi|asyncapi|swagger)[^/]*[/._-]spec\.\w+$)
    (?!(.*/)?(?i:api|app|build|pod)[._-]spec\.\w+$)
    (.*[/._-])?(deci)?spec\.(ya?ml|json|toml)$

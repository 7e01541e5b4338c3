- id: decispec-check
  name: decispec check
  description: Validate decision specs.
  entry: decispec check
  language: python
  files: '(^|[/._-])(deci)?spec\.(ya?ml|json|toml)$'

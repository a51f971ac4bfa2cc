# yaml-language-server: $schema=../schemas/policy.schema.json
version: 1
deny:
  operators:
  - aten::nonzero # all its overloads
  - aten::_fft_*
  dtypes: [Double]
budgets:
  operators: 40
  kernel_variants: 80

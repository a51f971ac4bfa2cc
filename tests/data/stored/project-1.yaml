version: 1
inputs: [models, extra/*.pte]
exclude: [labels.txt]
output: gen
target: executorch
against: [releases]
policy: policy.yaml
kernels: [portable]
links: [XnnpackBackend, quantized]
aten: none
extra_kernels: 2
depfile: gen/inputs.d
strict: false

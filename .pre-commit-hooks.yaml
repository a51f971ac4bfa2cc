# With a selbuild.yaml they need no `args`; docs/ci.md has an example.
- id: selbuild-check
  name: selbuild check
  description: Check the changed models against a build, kernel libraries or a policy.
  entry: selbuild check
  language: python
  files: \.(pte|bpte|ptl)$
  require_serial: true
- id: selbuild-emit
  name: selbuild emit
  description: Regenerate the committed selection, or with --check only fail if it is stale.
  entry: selbuild emit --quiet
  language: python
  pass_filenames: false
  # pre-commit does not report deleted files, and a deleted model changes the selection too.
  always_run: true

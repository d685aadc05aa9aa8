# A change to one file can alter what any overlay or chart renders, so the hooks check paths, not the changed files.
- id: keelhold
  name: keelhold
  description: Check that controllers survive an upgrade. Needs keelhold on the PATH.
  language: system
  entry: keelhold check
  args: [.]
  pass_filenames: false
  files: \.(ya?ml|json|tpl)$
- id: keelhold-build
  name: keelhold
  description: The same, with a keelhold that pre-commit builds from source.
  language: rust
  entry: keelhold check
  args: [.]
  pass_filenames: false
  files: \.(ya?ml|json|tpl)$

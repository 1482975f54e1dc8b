name: plain
description: The baseline of the preview
main: index.cjs
runtime:
  name: nodejs
  options:
    typescript: false

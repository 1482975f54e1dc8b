description: The rules that keep a FACE installation safe
runtime: nodejs

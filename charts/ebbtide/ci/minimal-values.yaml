publicHost: ebbtide.example.com
image:
  registry: registry.example.com/ebbtide

# The helm provider plans with this chart in place of one that it would have to download.
apiVersion: v2
name: stand-in
version: 0.0.0

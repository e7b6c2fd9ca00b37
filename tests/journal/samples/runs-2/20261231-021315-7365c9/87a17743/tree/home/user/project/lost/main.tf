provider "consul" { datacenter = "here" }
resource "consul_keys" "lost" {
key {
path = "lost"
value = "ours"
delete = true
}

}
resource "consul_keys" "never" {
key {
path = "never"
value = "ours"
delete = true
}
depends_on = [consul_keys.lost]
}

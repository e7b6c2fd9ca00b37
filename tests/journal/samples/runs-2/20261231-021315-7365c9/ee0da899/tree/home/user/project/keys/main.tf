provider "consul" { datacenter = "here" }
resource "consul_keys" "kept" {
key {
path = "kept"
value = "ours"
delete = true
}

}

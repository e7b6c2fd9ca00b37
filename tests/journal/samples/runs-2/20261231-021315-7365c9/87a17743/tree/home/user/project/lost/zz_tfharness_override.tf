terraform {
  backend "http" {
    address = "http://127.0.0.1:35685/state"
    lock_address = "http://127.0.0.1:35685/state"
    unlock_address = "http://127.0.0.1:35685/state"
    username = "tfharness"
    password = "adcf7e39b54d41b57781134f67418d5940851a623253c2a5"
    update_method = "POST"
    lock_method = "LOCK"
    unlock_method = "UNLOCK"
    retry_max = 0
  }
}

resource "aws_iam_role" "base" {
  name               = local.base
  assume_role_policy = local.trust
}

resource "aws_iam_role" "it" {
  name                 = local.name
  assume_role_policy   = local.trust
  max_session_duration = local.updated ? 7200 : null
}

resource "aws_iam_role" "prefixed" {
  name_prefix        = "${local.name}-"
  path               = "/service/"
  assume_role_policy = local.trust
  description        = local.note
}

resource "aws_iam_policy" "it" {
  name   = local.name
  policy = local.permissions
}

resource "aws_iam_role_policy" "it" {
  name   = local.name
  role   = aws_iam_role.base.name
  policy = local.permissions
}

resource "aws_iam_role_policy_attachment" "it" {
  role       = aws_iam_role.base.name
  policy_arn = aws_iam_policy.it.arn
}

resource "aws_iam_instance_profile" "it" {
  name = local.name
  role = aws_iam_role.base.name
  tags = local.tags
}

# Deleting a user hangs on moto, so none is replaced.
resource "aws_iam_user" "it" {
  name = local.base
  tags = local.tags
}

resource "aws_iam_user_policy" "it" {
  name   = local.name
  user   = aws_iam_user.it.name
  policy = local.permissions
}

resource "aws_iam_user_policy_attachment" "it" {
  user       = aws_iam_user.it.name
  policy_arn = aws_iam_policy.it.arn
}

resource "aws_iam_user_login_profile" "it" {
  user            = aws_iam_user.it.name
  password_length = local.replaced ? 30 : 20
}

resource "aws_iam_user_ssh_key" "it" {
  username   = aws_iam_user.it.name
  encoding   = "SSH"
  public_key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
  status     = local.updated ? "Inactive" : null
}

resource "aws_iam_access_key" "it" {
  user   = aws_iam_user.it.name
  status = local.updated ? "Inactive" : null
}

resource "aws_iam_group" "base" {
  count = 2
  name  = "${local.base}-${count.index}"
}

resource "aws_iam_group" "it" {
  name = "${local.base}-${local.note}"
}

resource "aws_iam_group_policy" "it" {
  name   = local.name
  group  = aws_iam_group.base[0].name
  policy = local.permissions
}

resource "aws_iam_group_policy_attachment" "it" {
  group      = aws_iam_group.base[0].name
  policy_arn = aws_iam_policy.it.arn
}

resource "aws_iam_group_membership" "it" {
  name  = local.name
  group = aws_iam_group.base[0].name
  users = [aws_iam_user.it.name]
}

resource "aws_iam_user_group_membership" "it" {
  user   = aws_iam_user.it.name
  groups = [aws_iam_group.base[1].name]
}

resource "aws_iam_policy" "base" {
  name   = local.base
  policy = local.permissions
}

resource "aws_iam_policy_attachment" "it" {
  name       = local.name
  policy_arn = aws_iam_policy.base.arn
  groups     = [aws_iam_group.base[1].name]
}

resource "aws_iam_openid_connect_provider" "it" {
  url             = "https://${local.name}.example.com"
  client_id_list  = ["sts.amazonaws.com"]
  thumbprint_list = [sha1(local.note)]
}

resource "aws_iam_saml_provider" "it" {
  name                   = local.name
  saml_metadata_document = format("<EntityDescriptor ID=\"%s\">%1000s</EntityDescriptor>", local.note, "")
}

resource "aws_iam_service_linked_role" "it" {
  aws_service_name = "autoscaling.amazonaws.com"
  description      = local.note
}

resource "aws_iam_account_alias" "it" {
  account_alias = local.name
}

resource "aws_iam_account_password_policy" "it" {
  minimum_password_length = local.updated ? 16 : 12
}

resource "aws_kms_key" "base" {
}

resource "aws_kms_key" "it" {
  key_usage                = local.replaced ? "SIGN_VERIFY" : null
  customer_master_key_spec = local.replaced ? "RSA_2048" : null
  description              = local.note
}

resource "aws_kms_alias" "it" {
  name          = "alias/${local.name}"
  target_key_id = local.updated ? aws_kms_key.it.key_id : aws_kms_key.base.key_id
}

resource "aws_kms_grant" "it" {
  name              = local.name
  key_id            = aws_kms_key.base.key_id
  grantee_principal = aws_iam_role.base.arn
  operations        = ["Decrypt"]
}

resource "aws_kms_key_policy" "it" {
  key_id = aws_kms_key.base.key_id
  policy = local.access
}

resource "aws_secretsmanager_secret" "base" {
  name = local.base
}

resource "aws_secretsmanager_secret" "it" {
  name        = local.name
  description = local.note
}

resource "aws_secretsmanager_secret_version" "it" {
  secret_id     = aws_secretsmanager_secret.base.id
  secret_string = local.name
}

resource "aws_secretsmanager_secret_policy" "it" {
  secret_arn = aws_secretsmanager_secret.it.arn
  policy     = local.access
}

resource "aws_ssm_parameter" "it" {
  name  = "/app/${local.name}"
  type  = "String"
  value = local.note
}

resource "aws_ssm_document" "it" {
  name          = local.name
  document_type = "Command"
  content       = jsonencode({ schemaVersion = "2.2", description = local.note, mainSteps = [{ action = "aws:runShellScript", name = "run", inputs = { runCommand = ["true"] } }] })
}

resource "aws_ssm_maintenance_window" "it" {
  name     = local.base
  schedule = "rate(7 days)"
  duration = 3
  cutoff   = 1
  tags     = local.tags
}

resource "aws_cognito_user_pool" "base" {
  name = local.base
}

resource "aws_cognito_user_pool" "it" {
  name                       = local.base
  username_attributes        = local.replaced ? ["email"] : null
  deletion_protection        = "INACTIVE"
  sms_authentication_message = "${local.note}: {####}"
}

resource "aws_cognito_user_pool_client" "it" {
  name            = local.note
  user_pool_id    = aws_cognito_user_pool.base.id
  generate_secret = local.replaced
}

resource "aws_cognito_user_pool_domain" "it" {
  domain       = local.name
  user_pool_id = aws_cognito_user_pool.base.id
}

resource "aws_cognito_user_group" "it" {
  name         = local.name
  user_pool_id = aws_cognito_user_pool.base.id
  description  = local.note
}

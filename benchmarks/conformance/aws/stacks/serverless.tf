resource "aws_iam_role" "base" {
  name               = local.base
  assume_role_policy = local.trust
}

resource "aws_s3_bucket" "base" {
  bucket = local.base
}

# An empty zip archive.
resource "aws_s3_object" "base" {
  bucket         = aws_s3_bucket.base.id
  key            = "code.zip"
  content_base64 = "UEsFBgAAAAAAAAAAAAAAAAAAAAAAAA=="
}

resource "aws_lambda_function" "base" {
  function_name = local.base
  role          = aws_iam_role.base.arn
  runtime       = "python3.12"
  handler       = "main.handle"
  s3_bucket     = aws_s3_object.base.bucket
  s3_key        = aws_s3_object.base.key
  publish       = true
}

resource "aws_lambda_function" "it" {
  function_name = local.name
  role          = aws_iam_role.base.arn
  runtime       = "python3.12"
  handler       = "main.handle"
  s3_bucket     = aws_s3_object.base.bucket
  s3_key        = aws_s3_object.base.key
  timeout       = local.updated ? 30 : null
}

resource "aws_lambda_alias" "it" {
  name             = local.name
  function_name    = aws_lambda_function.base.function_name
  function_version = aws_lambda_function.base.version
  description      = local.note
}

resource "aws_lambda_permission" "it" {
  statement_id  = local.name
  function_name = aws_lambda_function.base.function_name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
}

resource "aws_lambda_layer_version" "it" {
  layer_name  = local.base
  description = local.name
  s3_bucket   = aws_s3_object.base.bucket
  s3_key      = aws_s3_object.base.key
}

resource "aws_lambda_function_url" "it" {
  function_name      = aws_lambda_function.it.function_name
  authorization_type = "AWS_IAM"
}

resource "aws_lambda_function_event_invoke_config" "it" {
  function_name          = aws_lambda_function.it.function_name
  maximum_retry_attempts = local.updated ? 1 : 0
}

resource "aws_sqs_queue" "base" {
  count = 2
  name  = "${local.base}-${count.index}"
}

resource "aws_lambda_event_source_mapping" "it" {
  function_name    = aws_lambda_function.base.arn
  event_source_arn = aws_sqs_queue.base[local.replaced ? 1 : 0].arn
  batch_size       = local.updated ? 5 : null
}

resource "aws_api_gateway_rest_api" "it" {
  name        = local.base
  description = local.note
}

resource "aws_api_gateway_resource" "it" {
  rest_api_id = aws_api_gateway_rest_api.it.id
  parent_id   = aws_api_gateway_rest_api.it.root_resource_id
  path_part   = "items"
}

resource "aws_api_gateway_method" "it" {
  rest_api_id   = aws_api_gateway_rest_api.it.id
  resource_id   = aws_api_gateway_resource.it.id
  http_method   = local.replaced ? "POST" : "GET"
  authorization = "NONE"
}

resource "aws_api_gateway_integration" "it" {
  rest_api_id = aws_api_gateway_rest_api.it.id
  resource_id = aws_api_gateway_resource.it.id
  http_method = aws_api_gateway_method.it.http_method
  type        = "MOCK"
}

resource "aws_api_gateway_method_response" "it" {
  rest_api_id = aws_api_gateway_rest_api.it.id
  resource_id = aws_api_gateway_resource.it.id
  http_method = aws_api_gateway_method.it.http_method
  status_code = "200"
}

resource "aws_api_gateway_integration_response" "it" {
  rest_api_id = aws_api_gateway_rest_api.it.id
  resource_id = aws_api_gateway_resource.it.id
  http_method = aws_api_gateway_integration.it.http_method
  status_code = aws_api_gateway_method_response.it.status_code
}

resource "aws_api_gateway_deployment" "it" {
  rest_api_id = aws_api_gateway_rest_api.it.id
  depends_on  = [aws_api_gateway_integration.it]
}

resource "aws_api_gateway_stage" "it" {
  rest_api_id   = aws_api_gateway_rest_api.it.id
  deployment_id = aws_api_gateway_deployment.it.id
  stage_name    = local.word
  description   = local.note
}

resource "aws_api_gateway_authorizer" "it" {
  name           = local.note
  rest_api_id    = aws_api_gateway_rest_api.it.id
  authorizer_uri = aws_lambda_function.base.invoke_arn
}

resource "aws_api_gateway_api_key" "it" {
  name        = local.base
  description = local.note
}

resource "aws_api_gateway_usage_plan" "it" {
  name        = local.base
  description = local.note
}

resource "aws_api_gateway_usage_plan_key" "it" {
  key_id        = aws_api_gateway_api_key.it.id
  key_type      = "API_KEY"
  usage_plan_id = aws_api_gateway_usage_plan.it.id
}

resource "aws_apigatewayv2_api" "base" {
  name          = local.base
  protocol_type = "HTTP"
}

resource "aws_apigatewayv2_api" "it" {
  name                       = local.note
  protocol_type              = local.replaced ? "WEBSOCKET" : "HTTP"
  route_selection_expression = local.replaced ? "$request.body.action" : null
}

resource "aws_apigatewayv2_integration" "it" {
  api_id           = aws_apigatewayv2_api.base.id
  integration_type = "AWS_PROXY"
  integration_uri  = aws_lambda_function.base.invoke_arn
  description      = local.note
}

resource "aws_apigatewayv2_route" "it" {
  api_id    = aws_apigatewayv2_api.base.id
  route_key = "GET /${local.note}"
  target    = "integrations/${aws_apigatewayv2_integration.it.id}"
}

resource "aws_apigatewayv2_stage" "it" {
  api_id = aws_apigatewayv2_api.base.id
  name   = local.word
}

resource "aws_apigatewayv2_authorizer" "it" {
  api_id           = aws_apigatewayv2_api.base.id
  name             = local.note
  authorizer_type  = "JWT"
  identity_sources = ["$request.header.Authorization"]
  jwt_configuration {
    audience = ["shop"]
    issuer   = "https://example.com"
  }
}

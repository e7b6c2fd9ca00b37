"""The aws types that overwrite parts of instances, containers, functions and APIs."""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import found_by, taken

SCALING_GROUP = ("aws_autoscaling_group.name", "aws_eks_node_group.resources.0.autoscaling_groups.0.name")
FUNCTION = ("aws_lambda_function.function_name", "aws_lambda_function.arn")
REPOSITORY = "aws_ecr_repository.name"
API = "aws_api_gateway_rest_api.id"
API_RESOURCE = "aws_api_gateway_resource.id"
METHOD = "{rest_api_id}/{resource_id}/{http_method}"
SCALED = "{service_namespace}/{resource_id}/{scalable_dimension}"
SCALING_TARGET = "aws_appautoscaling_target.resource_id"

OVERWRITES = {
    "aws_api_gateway_gateway_response": taken(rest_api_id=API),
    "aws_api_gateway_integration": found_by(METHOD, rest_api_id=API, resource_id=API_RESOURCE),
    "aws_api_gateway_integration_response": found_by(
        METHOD + "/{status_code}", rest_api_id=API, resource_id=API_RESOURCE
    ),
    "aws_api_gateway_method_settings": found_by(
        "{rest_api_id}/{stage_name}/{method_path}", rest_api_id=API, stage_name="aws_api_gateway_stage.stage_name"
    ),
    "aws_api_gateway_rest_api_policy": found_by("{rest_api_id}", unset="policy", rest_api_id=API),
    "aws_api_gateway_rest_api_put": taken(rest_api_id=API),
    "aws_appautoscaling_policy": found_by(SCALED + "/{name}", resource_id=SCALING_TARGET),
    "aws_appautoscaling_target": found_by(SCALED),
    "aws_autoscaling_group_tag": found_by("{autoscaling_group_name},{tag.0.key}", autoscaling_group_name=SCALING_GROUP),
    "aws_autoscaling_lifecycle_hook": found_by("{autoscaling_group_name}/{name}", autoscaling_group_name=SCALING_GROUP),
    "aws_autoscaling_policy": found_by("{autoscaling_group_name}/{name}", autoscaling_group_name=SCALING_GROUP),
    "aws_autoscaling_schedule": found_by(
        "{autoscaling_group_name}/{scheduled_action_name}", autoscaling_group_name=SCALING_GROUP
    ),
    "aws_codeartifact_domain_permissions_policy": found_by(
        "arn:{partition}:codeartifact:{region}:{domain_owner}:domain/{domain}",
        "arn:{partition}:codeartifact:{region}:{account_id}:domain/{domain}",
        domain="aws_codeartifact_domain.domain",
    ),
    "aws_codeartifact_repository_permissions_policy": found_by(
        "arn:{partition}:codeartifact:{region}:{domain_owner}:repository/{domain}/{repository}",
        "arn:{partition}:codeartifact:{region}:{account_id}:repository/{domain}/{repository}",
        domain="aws_codeartifact_domain.domain",
        repository="aws_codeartifact_repository.repository",
    ),
    "aws_codebuild_resource_policy": found_by(
        "{resource_arn}", resource_arn=("aws_codebuild_project.arn", "aws_codebuild_report_group.arn")
    ),
    "aws_codecommit_trigger": taken(repository_name="aws_codecommit_repository.repository_name"),
    "aws_codepipeline_webhook": found_by("arn:{partition}:codepipeline:{region}:{account_id}:webhook:{name}"),
    "aws_ec2_instance_state": taken(instance_id=("aws_instance.id", "aws_spot_instance_request.spot_instance_id")),
    "aws_ecr_lifecycle_policy": found_by("{repository}", repository=REPOSITORY),
    "aws_ecr_repository_policy": found_by("{repository}", repository=REPOSITORY),
    "aws_ecrpublic_repository_policy": found_by(
        "{repository_name}", repository_name="aws_ecrpublic_repository.repository_name"
    ),
    "aws_ecs_cluster": found_by("{name}"),
    "aws_ecs_cluster_capacity_providers": found_by(
        "{cluster_name}",
        unset={"capacity_providers": (), "default_capacity_provider_strategy": ()},
        cluster_name=("aws_ecs_cluster.name", "aws_ecs_cluster.arn"),
    ),
    "aws_ecs_tag": found_by(
        "{resource_arn},{key}",
        resource_arn=("aws_ecs_cluster.arn", "aws_ecs_service.id", "aws_batch_compute_environment.ecs_cluster_arn"),
    ),
    "aws_eks_access_policy_association": found_by(
        "{cluster_name}#{principal_arn}#{policy_arn}",
        cluster_name="aws_eks_cluster.name",
        principal_arn=("aws_iam_role.arn", "aws_iam_user.arn"),
    ),
    "aws_emr_managed_scaling_policy": found_by("{cluster_id}", cluster_id="aws_emr_cluster.id"),
    "aws_lambda_function_event_invoke_config": found_by(
        "{function_name}:{qualifier}", "{function_name}", function_name=FUNCTION
    ),
    "aws_lambda_function_recursion_config": found_by(
        "{function_name}", unset={"recursive_loop": ("Terminate",)}, function_name=FUNCTION
    ),
    "aws_lambda_provisioned_concurrency_config": found_by("{function_name},{qualifier}", function_name=FUNCTION),
    "aws_lambda_runtime_management_config": taken(function_name=FUNCTION),
    "aws_lightsail_instance_public_ports": taken(instance_name="aws_lightsail_instance.name"),
    "aws_sagemaker_model_package_group_policy": found_by(
        "{model_package_group_name}",
        model_package_group_name="aws_sagemaker_model_package_group.model_package_group_name",
    ),
    # Creating one of these again with the same settings succeeds, and gives the older object.
    "aws_sfn_activity": found_by("arn:{partition}:states:{region}:{account_id}:activity:{name}"),
    "aws_sfn_state_machine": found_by("arn:{partition}:states:{region}:{account_id}:stateMachine:{name}"),
}

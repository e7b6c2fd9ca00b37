"""What holds for any provider."""

from pytest_tfharness.features.mocks.clouds.table import Cloud

_TIMES = (
    "*_at *_time *_date *_timestamp *_on date_* *_created created updated last_modified last_updated"
    " *_expiration expiration expires not_after not_before valid_until"
)
_HOSTS = (
    "*fqdn *hostname *host_name host *_host *dns_name *_dns *domain_name *_domain domain address *_address name_server"
)

COMMON = Cloud(
    pure="*_policy_document cloudinit_config template_cloudinit_config template_file tls_public_key",
    pure_with={"tls_certificate": "content"},
    volatile="etag *_etag version_id *fingerprint *sha256 *_hash *md5* *modified* *updated* *update_time",
    constant="type *_type *_types mode *_mode *_state *_status *_reason *_format *_class *_tier tier *_algorithm"
    " *_method *_scope *_support *_protocol protocol engine architecture platform platform_* description",
    always={
        "time_sleep.id": "2026-01-01T00:00:00Z",
        "name": ("{prefix}{digits:.26}", "mock-{hex:.12}"),
        "*.id": "{uuid}",
    },
    computed={
        "id *_id uid uuid *_uuid guid *_guid": "{uuid}",
        _TIMES: "{time}",
        "*ipv6_cidr_block *ipv6_cidr *ipv6_range *ipv6_prefix": "2001:db8:{hex:.2}00:{hex:.2}00::/56",
        "*cidr_block *cidr *cidr_range *address_prefix ip_prefix address_space *ip_range": "10.{octet}.0.0/16",
        "*mac_address": "02:00:00:00:00:{hex:.2}",
        "*ipv6_address *ipv6": "2001:db8::{hex:.4}",
        "private_ip* *private_ip *private_ip_address network_ip": "10.0.{octet2}.{octet}",
        "*_ip ip *ip_address *ip_addresses *ipv4_address ipv4 dns_server *_dns_server": "203.0.113.{octet}",
        _HOSTS: "mock-{hex:.12}.example.com",
        "url *_url uri *_uri *endpoint issuer self_link": "https://mock-{hex:.12}.example.com",
        "email *_email": "mock-{hex:.12}@example.com",
        "port *_port": 443,
        "json *_json policy *_policy policy_data": "{{}}",
        "*certificate *certificate_data *_base64 *_b64 *_key": "{base64}",
        "sha1* *sha1": "{hex:.40}",
        "md5* *md5": "{hex:.32}",
        "*sha256 etag *fingerprint *_hash": "{hex}",
        "*thumbprint": "{HEX:.40}",
        "version *_version": "1",
        "status state": "available",
    },
)

"""What AWS chooses for a database or a cache. Much of it follows from the engine."""

from collections.abc import Mapping

from pytest_tfharness.features.mocks.clouds.aws.guesses import zones
from pytest_tfharness.features.mocks.clouds.aws.rows import Fields, by, by_type, unless, when
from pytest_tfharness.features.mocks.clouds.table import Form

# A copy takes its settings from its source.
_SOURCES = "snapshot_identifier replicate_source_db restore_to_point_in_time replication_source_identifier"
_PORT = by("engine", {"*mysql mariadb": 3306, "*postgres*": 5432, "*oracle*": 1521, "*sqlserver*": 1433, "db2*": 50000})
_VERSION = by(
    "engine",
    {
        "aurora-mysql": "8.0.mysql_aurora.3.08.2",
        "mysql": "8.0.42",
        "mariadb": "11.4.5",
        "*postgres*": "17.4",
        "*oracle*": "19.0.0.0.ru-2025-04.rur-2025-04.r1",
        "*sqlserver*": "16.00.4185.3.v1",
        "docdb": "5.0.0",
        "neptune": "1.4.5.1",
        "memcached": "1.6.22",
        "redis": "7.1",
        "valkey": "8.1",
    },
)
_DATABASES = "db_instance rds_cluster rds_cluster_instance docdb_cluster docdb_cluster_instance neptune_cluster"
_CACHES = "elasticache_cluster elasticache_replication_group memorydb_cluster"


def _major_version(fields: Fields) -> list[str]:
    return str(fields["engine_version"]).split(".")[: 1 if "postgres" in fields["engine"] else 2]


def _parameter_group(fields: Fields) -> str:
    return f"default.{fields['engine']}{'.'.join(_major_version(fields))}"


def _option_group(fields: Fields) -> str:
    return f"default:{fields['engine']}-{'-'.join(_major_version(fields))}"


ALWAYS: Mapping[str, Form] = by_type(
    {
        "db_* rds_*": {"port": _PORT},
        "db_instance": {"backup_target": "region", "multi_az": unless(_SOURCES, False)},
        "redshift_cluster": {"database_name": unless(_SOURCES, "dev"), "enhanced_vpc_routing": False},
        "rds_cluster": {"backup_retention_period": unless(_SOURCES, 1)},
        "elasticache_cluster": {"port": by("engine", {"memcached": 11211, "redis valkey": 6379})},
        "elasticache_replication_group": {"data_tiering_enabled": False},
        "memorydb_cluster": {"port": 6379},
    }
)
GUESSES: Mapping[str, Form] = by_type(
    {
        f"{_DATABASES} {_CACHES} rds_global_cluster db_cluster_snapshot": {
            "engine_version": _VERSION,
            "engine_version_actual": "{engine_version}",
        },
        f"{_DATABASES} {_CACHES} redshift_cluster": {
            "backup_window preferred_backup_window": "03:00-03:30",
            "maintenance_window preferred_maintenance_window": "sun:05:00-sun:06:00",
        },
        "db_* rds_*": {"port": 5432},
        "db_instance rds_cluster_instance docdb_cluster_instance": {"ca_cert_identifier": "rds-ca-rsa2048-g1"},
        "db_instance rds_cluster docdb_cluster": {"db_subnet_group_name": "default", "network_type": "IPV4"},
        "db_instance rds_cluster": {
            "database_insights_mode": "standard",
            "engine_lifecycle_support": by("engine", {"*mysql *postgres*": "open-source-rds-extended-support"}),
            "upgrade_rollout_order": "second",
        },
        "db_proxy": {"idle_client_timeout": 1800},
        "db_instance rds_cluster docdb_cluster neptune_cluster db_proxy": {
            "vpc_security_group_ids": ["sg-{account_hex:.17}"]
        },
        "db_instance": {
            "license_model": by(
                "engine", {"mysql mariadb": "general-public-license", "postgres": "postgresql-license"}
            ),
            "option_group_name": _option_group,
            "parameter_group_name": _parameter_group,
            "storage_type": when("iops", "io1", "gp2"),
        },
        "rds_cluster docdb_cluster neptune_cluster": {"availability_zones": zones},
        "rds_cluster": {
            "allocated_storage": by("engine", {"aurora*": 1}),
            "db_cluster_parameter_group_name": _parameter_group,
        },
        "rds_cluster_instance": {"db_parameter_group_name": _parameter_group},
        "elasticache_cluster": {"az_mode": "single-az"},
        "elasticache_replication_group": {"engine": "redis"},
        _CACHES: {"network_type ip_discovery": "ipv4"},
        "elasticache_user": {
            "authentication_mode.type": when("passwords passwords_wo_version", "password", "no-password")
        },
    }
)

//! The names that HBase's shell knows, so that one we lack is told from a typing mistake.

/// Constants, each of which stands for its own name.
const CONSTANTS: &str = "\
    ALLOW_PARTIAL_RESULTS ALL_METRICS ATTRIBUTES AUTHORIZATIONS BATCH BLOCKCACHE BLOCKSIZE \
    BLOOMFILTER CACHE CACHE_BLOCKS CACHE_BLOOMS_ON_WRITE CACHE_DATA_ON_WRITE CACHE_INDEX_ON_WRITE \
    COLUMN COLUMNS COMPACTION_ENABLED COMPRESSION COMPRESSION_COMPACT COMPRESSION_COMPACT_MAJOR \
    COMPRESSION_COMPACT_MINOR COMPRESS_TAGS CONFIGURATION CONSISTENCY DATA_BLOCK_ENCODING \
    DFS_REPLICATION DURABILITY ENCRYPTION ENCRYPTION_KEY ENDKEY ENDROW ERASURE_CODING_POLICY \
    EVICT_BLOCKS_ON_CLOSE FILTER FLUSH_POLICY FORMATTER FORMATTER_CLASS INDEX_BLOCK_ENCODING \
    INTERVAL IN_MEMORY IN_MEMORY_COMPACTION ISOLATION_LEVEL IS_MOB KEEP_DELETED_CELLS LIMIT \
    LOCALITY_THRESHOLD MAXLENGTH MAX_FILESIZE MAX_RESULT_SIZE MEMSTORE_FLUSHSIZE MERGE_ENABLED \
    METADATA METHOD METRICS MIN_VERSIONS MOB_COMPACT_PARTITION_POLICY MOB_THRESHOLD NAME \
    NEW_VERSION_BEHAVIOR NONE NORMALIZATION_ENABLED NORMALIZER_TARGET_REGION_COUNT \
    NORMALIZER_TARGET_REGION_SIZE_MB NUMREGIONS OWNER PREFETCH_BLOCKS_ON_OPEN PRIORITY RAW READONLY \
    READ_TYPE REGION_MEMSTORE_REPLICATION REGION_REPLICATION REGION_REPLICA_ID REPLICATION_SCOPE \
    REVERSED ROWPREFIXFILTER SERVER_NAME SPLITALGO SPLITS SPLITS_FILE SPLIT_ENABLED SPLIT_POLICY \
    STARTKEY STARTROW STOPROW STORAGE_POLICY TIMERANGE TIMESTAMP TTL VERSIONS VISIBILITY";

const MISSING_COMMANDS: &str = "\
    add_labels add_peer add_rsgroup alter_async alter_rsgroup_config alter_status \
    append_peer_exclude_namespaces append_peer_exclude_tableCFs append_peer_namespaces \
    append_peer_tableCFs assign balance_rsgroup catalogjanitor_enabled catalogjanitor_run \
    catalogjanitor_switch change_sft change_sft_all cleaner_chore_enabled cleaner_chore_run \
    cleaner_chore_switch clear_auths clear_block_cache clear_compaction_queues clear_deadservers \
    clear_slowlog_responses clone_snapshot clone_table_schema close_region compact_rs \
    compaction_switch debug decommission_regionservers delete_all_snapshot delete_snapshot \
    delete_table_snapshots disable_all disable_exceed_throttle_quota disable_peer \
    disable_rpc_throttle disable_table_replication drop_all enable_all \
    enable_exceed_throttle_quota enable_peer enable_rpc_throttle enable_table_replication \
    flush_master_store get_auths get_balancer_decisions get_balancer_rejections \
    get_largelog_responses get_namespace_rsgroup get_peer_config get_rsgroup get_server_rsgroup \
    get_slowlog_responses get_splits get_table get_table_rsgroup grant hbck_chore_run import \
    include is_in_maintenance_mode java_import list_deadservers list_decommissioned_regionservers \
    list_disabled_tables list_enabled_tables list_labels list_liveservers list_locks \
    list_peer_configs list_peers list_procedures list_quota_snapshots list_quota_table_sizes \
    list_quotas list_replicated_tables list_rsgroups list_security_capabilities \
    list_snapshot_sizes list_snapshots list_table_snapshots list_unknownservers locate_region \
    merge_region move_namespaces_rsgroup move_servers_namespaces_rsgroup move_servers_rsgroup \
    move_servers_tables_rsgroup move_tables_rsgroup normalize normalizer_enabled normalizer_switch \
    peer_modification_enabled peer_modification_switch print processlist puts \
    recommission_regionserver regioninfo remove_peer remove_peer_exclude_namespaces \
    remove_peer_exclude_tableCFs remove_peer_namespaces remove_peer_tableCFs remove_rsgroup \
    remove_servers_rsgroup rename_rsgroup require restore_snapshot revoke rit rpc_throttle_enabled \
    set_auths set_peer_bandwidth set_peer_exclude_namespaces set_peer_exclude_tableCFs \
    set_peer_namespaces set_peer_replicate_all set_peer_serial set_peer_tableCFs set_quota \
    set_visibility show_filters show_peer_tableCFs show_rsgroup_config snapshot \
    snapshot_cleanup_enabled snapshot_cleanup_switch stop_master stop_regionserver table_help \
    trace truncate_region unassign update_all_config update_config update_peer_config \
    update_rsgroup_config user_permission version wal_roll whoami zk_dump";

pub fn constants<'a>() -> impl Iterator<Item = &'a str> {
    CONSTANTS.split(' ')
}

/// HBase's commands that this shell does not have.
pub fn missing_commands<'a>() -> impl Iterator<Item = &'a str> {
    MISSING_COMMANDS.split(' ')
}

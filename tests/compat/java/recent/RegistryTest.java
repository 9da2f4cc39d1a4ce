package compat;

import java.io.IOException;
import org.junit.Test;

/** Finding the cluster with and without ZooKeeper. */
public class RegistryTest extends SyncAndAsync {
  private static final String REGISTRY = "hbase.client.registry.impl";
  private static final String PACKAGE = "org.apache.hadoop.hbase.client.";
  private static final String SERVERS = System.getProperty("compat.servers");

  @Test
  public void throughBootstrapServers() throws IOException {
    assertWorksWith(
        REGISTRY, PACKAGE + "RpcConnectionRegistry", "hbase.client.bootstrap.servers", SERVERS);
  }

  @Test
  public void throughAListOfMasters() throws IOException {
    assertWorksWith(REGISTRY, PACKAGE + "MasterRegistry", "hbase.masters", SERVERS);
  }

  @Test
  public void throughZooKeeper() throws IOException {
    assertWorksWith(REGISTRY, PACKAGE + "ZKConnectionRegistry");
  }
}

package compat;

import java.io.IOException;
import org.junit.Test;

/** The ways in which a client can ask for cells to be encoded. */
public class CodecTest extends SyncAndAsync {
  private static final String CODEC = "hbase.client.rpc.codec";

  @Test
  public void keyValuesWithTags() throws IOException {
    assertWorksWith(CODEC, "org.apache.hadoop.hbase.codec.KeyValueCodecWithTags");
  }

  @Test
  public void cellCodec() throws IOException {
    assertWorksWith(CODEC, "org.apache.hadoop.hbase.codec.CellCodec");
  }
}

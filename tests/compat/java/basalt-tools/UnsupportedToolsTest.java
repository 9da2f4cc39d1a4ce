package compat;

import static compat.Cells.F;
import static compat.Cells.Q;
import static compat.Cells.bytes;
import static compat.Cells.keys;
import static org.junit.Assert.assertEquals;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.io.hfile.HFile;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.protobuf.generated.MultiRowMutationProtos;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** More that Basalt refuses by name. These calls need jars beyond the client's. */
public class UnsupportedToolsTest extends ClassicCase {
  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  @Test
  public void bulkLoadOfHFiles() throws IOException {
    TableName name = createTable();
    Configuration configuration = HBaseConfiguration.create();
    Path load = new Path(folder.getRoot().toURI());
    try (HFile.Writer writer =
        HFile.getWriterFactoryNoCache(configuration)
            .withPath(load.getFileSystem(configuration), new Path(load, "f/file"))
            .withFileContext(new HFileContextBuilder().build())
            .create()) {
      writer.append(new KeyValue(bytes("a"), F, Q, bytes("1")));
    }
    assertRefused("BulkLoad", () -> BulkLoadHFiles.create(configuration).bulkLoad(name, load));
    assertEquals("", keys(tableOf(name), new Scan()));
  }

  @Test
  @SuppressWarnings("deprecation")
  public void aCoprocessorEndpoint() throws IOException {
    var channel = tableOf(createTable()).coprocessorService(bytes("a"));
    var service = MultiRowMutationProtos.MultiRowMutationService.newBlockingStub(channel);
    var request = MultiRowMutationProtos.MutateRowsRequest.getDefaultInstance();
    assertRefused("coprocessor", () -> service.mutateRows(null, request));
  }
}

package compat;

import static compat.Cells.cells;
import static compat.Cells.put;
import static compat.Cells.text;
import static org.junit.Assert.assertEquals;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.mapreduce.TableInputFormat;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.junit.Test;

/** Spark skips a region whose size is reported as 0 MB, so the table here is tiny. */
public class SparkTest extends ClassicCase {
  @Test
  public void readsEveryRowThroughTableInputFormat() throws IOException {
    TableName name = createTable("b", "c", "d");
    Table table = tableOf(name, put("a", "f:q=flushed"), put("b", "f:q=flushed"));
    CONNECTION.getAdmin().flush(name);
    table.put(List.of(put("b2", "f:q=fresh"), put("d", "f:q=fresh")));
    Configuration configuration = HBaseConfiguration.create();
    configuration.set(TableInputFormat.INPUT_TABLE, name.getNameAsString());
    SparkConf local =
        new SparkConf()
            .setAppName("compat")
            .setMaster("local[2]")
            .set("spark.ui.enabled", "false")
            .set("spark.driver.host", "127.0.0.1")
            .set("spark.driver.bindAddress", "127.0.0.1");
    try (JavaSparkContext spark = new JavaSparkContext(local)) {
      JavaPairRDD<ImmutableBytesWritable, Result> rows =
          spark.newAPIHadoopRDD(
              configuration, TableInputFormat.class, ImmutableBytesWritable.class, Result.class);
      assertEquals(
          List.of("a f:q=flushed", "b f:q=flushed", "b2 f:q=fresh", "d f:q=fresh"),
          rows.values().map(row -> text(row.getRow()) + " " + cells(row)).collect());
    }
  }
}

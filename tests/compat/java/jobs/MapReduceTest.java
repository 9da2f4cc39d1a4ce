package compat;

import static compat.Cells.F;
import static compat.Cells.Q;
import static compat.Cells.cells;
import static compat.Cells.put;
import static compat.Cells.results;
import static compat.Cells.rows;
import static compat.Cells.text;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.mapreduce.ImportTsv;
import org.apache.hadoop.hbase.mapreduce.TableInputFormat;
import org.apache.hadoop.hbase.mapreduce.TableMapReduceUtil;
import org.apache.hadoop.hbase.mapreduce.TableMapper;
import org.apache.hadoop.hbase.mapreduce.TableOutputFormat;
import org.apache.hadoop.hbase.mapreduce.TableReducer;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;
import org.apache.hadoop.util.ToolRunner;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** Hadoop jobs, on the local runner, over tables of several regions. */
public class MapReduceTest extends ClassicCase {
  private static final List<String> LINES =
      List.of("ant f legs 6", "ant g home hill", "cat f legs 4", "eel f legs 0", "eel g home sea");

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  /** Cuts a line into its row and its cell. */
  public static class LineMapper extends Mapper<LongWritable, Text, Text, Text> {
    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      String[] words = line.toString().split(" ");
      context.write(new Text(words[0]), new Text(words[1] + ":" + words[2] + "=" + words[3]));
    }
  }

  /** Puts each cell. */
  public static class CellReducer extends TableReducer<Text, Text, NullWritable> {
    @Override
    protected void reduce(Text row, Iterable<Text> cells, Context context)
        throws IOException, InterruptedException {
      for (Text cell : cells) {
        context.write(NullWritable.get(), put(row.toString(), cell.toString()));
      }
    }
  }

  /** Makes a line of each cell. */
  public static class CellMapper extends TableMapper<Text, NullWritable> {
    @Override
    protected void map(ImmutableBytesWritable key, Result row, Context context)
        throws IOException, InterruptedException {
      for (String cell : cells(row).split(" ")) {
        String line = text(row.getRow()) + " " + cell.replaceAll("[:=]", " ");
        context.write(new Text(line), NullWritable.get());
      }
    }
  }

  /** Keys a shop's sales by their day, which is the row key up to the #. */
  public static class SalesMapper extends TableMapper<Text, IntWritable> {
    @Override
    protected void map(ImmutableBytesWritable key, Result row, Context context)
        throws IOException, InterruptedException {
      int amount = Integer.parseInt(text(row.getValue(F, Q)));
      context.write(new Text(text(key.copyBytes()).split("#")[0]), new IntWritable(amount));
    }
  }

  /** Puts a day's total. */
  public static class TotalReducer extends TableReducer<Text, IntWritable, NullWritable> {
    @Override
    protected void reduce(Text day, Iterable<IntWritable> amounts, Context context)
        throws IOException, InterruptedException {
      int total = 0;
      for (IntWritable amount : amounts) {
        total += amount.get();
      }
      context.write(null, new Put(day.copyBytes()).addColumn(F, Q, Bytes.toBytes(total)));
    }
  }

  @Test
  public void fromAFileToATableAndBack() throws Exception {
    TableName name = createTable("b", "d");
    File input = folder.newFile();
    Files.write(input.toPath(), LINES);
    Job load = job();
    load.getConfiguration().set(TableOutputFormat.OUTPUT_TABLE, name.getNameAsString());
    load.setInputFormatClass(TextInputFormat.class);
    load.setMapperClass(LineMapper.class);
    load.setMapOutputKeyClass(Text.class);
    load.setMapOutputValueClass(Text.class);
    load.setReducerClass(CellReducer.class);
    load.setOutputFormatClass(TableOutputFormat.class);
    FileInputFormat.addInputPath(load, new Path(input.toURI()));
    assertTrue(load.waitForCompletion(false));
    assertEquals(
        "ant(f:legs=6 g:home=hill) cat(f:legs=4) eel(f:legs=0 g:home=sea)",
        rows(tableOf(name), new Scan()));

    File output = new File(folder.getRoot(), "output");
    Job dump = job();
    dump.getConfiguration().set(TableInputFormat.INPUT_TABLE, name.getNameAsString());
    dump.setInputFormatClass(TableInputFormat.class);
    dump.setMapperClass(CellMapper.class);
    dump.setOutputKeyClass(Text.class);
    dump.setOutputValueClass(NullWritable.class);
    dump.setOutputFormatClass(TextOutputFormat.class);
    FileOutputFormat.setOutputPath(dump, new Path(output.toURI()));
    assertTrue(dump.waitForCompletion(false));
    assertEquals(LINES, Files.readAllLines(new File(output, "part-r-00000").toPath()));
    assertEquals(3, dump.getCounters().findCounter(TaskCounter.SHUFFLED_MAPS).getValue());
  }

  @Test
  public void fromOneTableToAnother() throws Exception {
    TableName sales = createTable("day1#2", "day2#2");
    tableOf(
        sales,
        put("day1#1", "f:q=100 g:q=unread"),
        put("day1#2", "f:q=110"),
        put("day2#1", "f:q=200"),
        put("day2#2", "f:q=210"));
    TableName totals = createTable("day2");
    Job job = job();
    TableMapReduceUtil.initTableMapperJob(
        sales.getNameAsString(),
        new Scan().addFamily(F),
        SalesMapper.class,
        Text.class,
        IntWritable.class,
        job);
    TableMapReduceUtil.initTableReducerJob(totals.getNameAsString(), TotalReducer.class, job);
    // Shipping the jars means copying them all, and the local runner has them already.
    job.getConfiguration().unset("tmpjars");
    assertTrue(job.waitForCompletion(false));
    Stream<Result> rows = results(tableOf(totals), new Scan()).stream();
    assertEquals(
        List.of("day1 210", "day2 410"),
        rows.map(row -> text(row.getRow()) + " " + Bytes.toInt(row.getValue(F, Q))).toList());
  }

  @Test
  public void importTsvLoadsAFile() throws Exception {
    TableName name = createTable("b");
    File input = folder.newFile();
    Files.write(input.toPath(), List.of("ant\t6\thill", "cat\t4"));
    String[] arguments = {
      "-Dimporttsv.columns=HBASE_ROW_KEY,f:legs,g:home", name.getNameAsString(), input.getPath()
    };
    assertEquals(0, ToolRunner.run(configuration(), new ImportTsv(), arguments));
    assertEquals("ant(f:legs=6 g:home=hill) cat(f:legs=4)", rows(tableOf(name), new Scan()));
  }

  private Job job() throws IOException {
    return Job.getInstance(configuration());
  }

  /** Besides the cluster's address, it has only settings for Hadoop itself. */
  private Configuration configuration() throws IOException {
    Configuration configuration = HBaseConfiguration.create();
    String scratch = folder.newFolder().getPath();
    configuration.set("hadoop.tmp.dir", scratch);
    configuration.set("mapreduce.jobtracker.staging.root.dir", scratch + "/staging");
    configuration.setInt("mapreduce.client.completion.pollinterval", 50);
    configuration.setInt("mapreduce.task.io.sort.mb", 1);
    configuration.setInt("mapreduce.client.progressmonitor.pollinterval", 50);
    return configuration;
  }
}

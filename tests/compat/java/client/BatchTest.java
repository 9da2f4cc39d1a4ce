package compat;

import static compat.Cells.F;
import static compat.Cells.G;
import static compat.Cells.Q;
import static compat.Cells.bytes;
import static compat.Cells.cells;
import static compat.Cells.keys;
import static compat.Cells.put;
import static compat.Cells.text;
import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.AsyncBufferedMutator;
import org.apache.hadoop.hbase.client.BufferedMutator;
import org.apache.hadoop.hbase.client.BufferedMutatorParams;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Increment;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.RetriesExhaustedException;
import org.apache.hadoop.hbase.client.Row;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.regionserver.NoSuchColumnFamilyException;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.Test;

/** Calls that span rows and regions. */
public class BatchTest extends RowCase {
  private final byte[] first = Bytes.add(bytes("a"), row);
  private final byte[] last = Bytes.add(bytes("c"), row);

  @Test
  public void putsGetsAndDeletesLists() throws IOException {
    table.put(List.of(put(last, "f:q=3"), put(first, "f:q=1"), put(row, "f:q=2")));
    table.delete(new ArrayList<>(List.of(new Delete(row), new Delete(last).addFamily(G))));
    List<Get> gets = List.of(new Get(last), new Get(row), new Get(first));
    assertEquals(
        List.of("f:q=3", "", "f:q=1"), Stream.of(table.get(gets)).map(Cells::cells).toList());
    assertArrayEquals(new boolean[] {true, false, true}, table.exists(gets));
  }

  @Test
  public void answersEachActionOfAMixedBatch() throws Exception {
    write("f:q=read");
    Object[] answers =
        batch(
            new Increment(last).addColumn(F, Q, 9),
            new Get(row).addFamily(F),
            new Append(first).addColumn(F, Q, bytes("tail")),
            RowMutations.of(List.of(put(first, "g:a=1"), put(first, "g:b=2"))),
            put(row, "g:q=written"));
    assertEquals(9, Bytes.toLong(((Result) answers[0]).getValue(F, Q)));
    assertEquals("f:q=read", cells((Result) answers[1]));
    assertEquals("f:q=tail", cells((Result) answers[2]));
    assertEquals("f:q=tail g:a=1 g:b=2", cells(table.get(new Get(first))));
    assertEquals("f:q=read g:q=written", newest());
  }

  @Test
  public void oneBadActionFailsAlone() throws Exception {
    Object[] answers = batch(put(row, "f:q=1"), put(row, "nope:q=2"), put(last, "f:q=3"));
    assertFails(NoSuchColumnFamilyException.class, () -> rethrow(answers[1]));
    assertTrue(answers[0] instanceof Result && answers[2] instanceof Result);
    assertEquals("f:q=1", newest());
    assertEquals("f:q=3", cells(table.get(new Get(last))));
  }

  @Test
  public void aBufferedMutatorDeliversEveryRow() throws Exception {
    TableName name = createTable();
    List<Put> puts =
        IntStream.range(0, 900)
            .mapToObj(n -> put("" + "abc".charAt(n % 3) + n, "f:q=" + n))
            .toList();
    if (isAsync()) {
      try (AsyncBufferedMutator mutator = ASYNC_CONNECTION.getBufferedMutator(name)) {
        List<CompletableFuture<Void>> sent = mutator.mutate(puts);
        mutator.flush();
        sent.forEach(CompletableFuture::join);
      }
    } else {
      BufferedMutatorParams small = new BufferedMutatorParams(name).writeBufferSize(20_000);
      try (BufferedMutator mutator = CONNECTION.getBufferedMutator(small)) {
        for (Put put : puts) {
          mutator.mutate(put);
        }
      }
    }
    Stream<String> sorted = puts.stream().map(put -> text(put.getRow())).sorted();
    assertEquals(sorted.collect(Collectors.joining(" ")), keys(table(name), new Scan()));
  }

  @Test
  public void concurrentIncrementsEachCountOnce() throws Exception {
    ExecutorService threads = Executors.newFixedThreadPool(8);
    Callable<Long> increment = () -> table(table.getName()).incrementColumnValue(row, F, Q, 1);
    Set<Long> sums = new HashSet<>();
    for (Future<Long> sum : threads.invokeAll(Collections.nCopies(100, increment))) {
      sums.add(sum.get());
    }
    threads.shutdown();
    assertEquals(100, sums.size());
    assertEquals(100, increment.call() - 1);
  }

  /** The result or the error of each action. */
  private Object[] batch(Row... actions) throws IOException, InterruptedException {
    if (isAsync()) {
      return ASYNC_CONNECTION.getTable(table.getName()).batch(List.of(actions)).stream()
          .map(answer -> answer.exceptionally(error -> error).join())
          .toArray();
    }
    Object[] answers = new Object[actions.length];
    try {
      table.batch(List.of(actions), answers);
    } catch (RetriesExhaustedException someFailed) {
      assertTrue(Stream.of(answers).anyMatch(answer -> answer instanceof Throwable));
    }
    return answers;
  }

  private static void rethrow(Object error) throws Throwable {
    throw (Throwable) error;
  }
}

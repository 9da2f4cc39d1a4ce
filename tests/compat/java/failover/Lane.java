package compat;

import static compat.Cells.G;
import static compat.Cells.bytes;
import static compat.Cells.cells;
import static compat.Cells.put;
import static compat.Cells.results;
import static compat.Cells.text;
import static org.junit.Assert.assertEquals;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;

/**
 * The rows that begin with one letter, and the threads that use them: one writes numbered rows and
 * counts them with an increment, and one scans them again and again. A wrong answer or an error
 * ends the program.
 */
final class Lane {
  /** A scan reads this many of the newest rows, slowly enough to be open nearly all the time. */
  private static final int SCAN_ROW_COUNT = 100;

  private static final int ROW_PAUSE_MS = 3;
  private static final int STEP_PAUSE_MS = 20;
  private static final byte[] COUNTER = bytes("counter");

  private final String letter;
  private final AtomicLong longestStallNanos;
  private final AtomicInteger writtenCount = new AtomicInteger();
  private final AtomicInteger scanCount = new AtomicInteger();
  private final List<Thread> threads = new ArrayList<>();
  private volatile boolean isStopping;

  private interface Step {
    void take(Table table) throws Exception;
  }

  Lane(String letter, AtomicLong longestStallNanos) {
    this.letter = letter;
    this.longestStallNanos = longestStallNanos;
  }

  byte[] key(int number) {
    return bytes(String.format("%s%08d", letter, number));
  }

  int writtenCount() {
    return writtenCount.get();
  }

  void start(TableName name) {
    for (Step step : List.<Step>of(this::write, this::scan)) {
      Thread thread = new Thread(() -> repeat(name, step), "lane " + letter);
      threads.add(thread);
      thread.start();
    }
  }

  /** Holds once writes and a scan that began after this call have ended. */
  Callable<Boolean> progress() {
    int written = writtenCount.get();
    int scans = scanCount.get();
    return () -> writtenCount.get() > written + SCAN_ROW_COUNT / 2 && scanCount.get() > scans + 1;
  }

  /** Checks that the lane holds what was written, and nothing more. */
  void stopAndVerify(Table table) throws Exception {
    isStopping = true;
    for (Thread thread : threads) {
      thread.join();
    }
    List<Result> rows = results(table, range(0));
    assertEquals(writtenCount.get(), rows.size());
    IntStream.range(0, rows.size()).forEach(number -> assertRow(number, rows.get(number)));
    assertEquals(rows.size(), table.incrementColumnValue(bytes(letter), G, COUNTER, 0));
  }

  private void repeat(TableName name, Step step) {
    try (Table table = Case.CONNECTION.getTable(name)) {
      while (!isStopping) {
        step.take(table);
        Thread.sleep(STEP_PAUSE_MS);
      }
    } catch (Exception | AssertionError error) {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  /** Single puts and batches take different paths through the client, so both are used. */
  private void write(Table table) throws Exception {
    int first = writtenCount.get();
    timed(table, it -> it.put(row(first)));
    timed(table, it -> it.put(List.of(row(first + 1), row(first + 2))));
    long count = timed(() -> table.incrementColumnValue(bytes(letter), G, COUNTER, 3));
    assertEquals(writtenCount.addAndGet(3), count);
  }

  private void scan(Table table) throws Exception {
    int acknowledged = writtenCount.get();
    int number = Math.max(0, acknowledged - SCAN_ROW_COUNT);
    Scan scan = range(number).withStopRow(key(acknowledged)).setCaching(10);
    try (ResultScanner scanner = timed(() -> table.getScanner(scan))) {
      for (Result row = timed(scanner::next); row != null; row = timed(scanner::next)) {
        assertRow(number++, row);
        Thread.sleep(ROW_PAUSE_MS);
      }
    }
    assertEquals(acknowledged, number);
    scanCount.incrementAndGet();
  }

  private Scan range(int first) {
    return new Scan().withStartRow(key(first)).withStopRow(bytes(letter + "~"));
  }

  private Put row(int number) {
    return put(key(number), "f:q=" + number);
  }

  private void assertRow(int number, Result row) {
    assertEquals(text(key(number)) + " f:q=" + number, text(row.getRow()) + " " + cells(row));
  }

  private void timed(Table table, Step step) throws Exception {
    timed(
        () -> {
          step.take(table);
          return null;
        });
  }

  private <T> T timed(Callable<T> call) throws Exception {
    long began = System.nanoTime();
    T answer = call.call();
    longestStallNanos.accumulateAndGet(System.nanoTime() - began, Math::max);
    return answer;
  }
}

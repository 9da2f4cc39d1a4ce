package compat;

import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.UUID;
import java.util.concurrent.Callable;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.RetriesExhaustedWithDetailsException;
import org.junit.Rule;
import org.junit.function.ThrowingRunnable;
import org.junit.rules.Timeout;

/**
 * A test of the cluster that hbase-site.xml names. Other runs use that cluster at the same time.
 */
public abstract class Case {
  static final Connection CONNECTION = connect();

  /** Shorter than a client's retries last, so an error that is retried fails the test. */
  @Rule public final Timeout timeout = Timeout.seconds(100);

  static String uniqueName() {
    return "t" + UUID.randomUUID().toString().replace("-", "");
  }

  static TableName uniqueTable() {
    return TableName.valueOf(uniqueName());
  }

  static byte[][] splits(String... keys) {
    return Arrays.stream(keys).map(Cells::bytes).toArray(byte[][]::new);
  }

  /** Returns the error of that class, which each client wraps in its own way. */
  static <T extends Throwable> T assertFails(Class<T> expected, ThrowingRunnable call) {
    Throwable thrown = assertThrows(Exception.class, call);
    for (Throwable cause = thrown; cause != null; cause = causeOf(cause)) {
      if (expected.isInstance(cause)) {
        return expected.cast(cause);
      }
    }
    throw new AssertionError("expected " + expected.getSimpleName(), thrown);
  }

  /** The call fails for good, with an error that names the feature. */
  static void assertRefused(String feature, ThrowingRunnable call) {
    String message = assertFails(DoNotRetryIOException.class, call).getMessage();
    assertTrue(message, message.toLowerCase().contains(feature.toLowerCase()));
  }

  /** Waits until the condition holds. The test's timeout ends the wait. */
  static void await(Callable<Boolean> condition) throws Exception {
    while (!condition.call()) {
      Thread.sleep(50);
    }
  }

  private static Throwable causeOf(Throwable error) {
    return error instanceof RetriesExhaustedWithDetailsException batch
        ? batch.getCause(0)
        : error.getCause();
  }

  private static Connection connect() {
    try {
      return ConnectionFactory.createConnection(HBaseConfiguration.create());
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}

package compat;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/** Cells written as text, {@code family:qualifier@timestamp=value}, with \xNN for any byte. */
final class Cells {
  static final byte[] F = bytes("f");
  static final byte[] G = bytes("g");
  static final byte[] Q = bytes("q");

  private Cells() {}

  static byte[] bytes(String text) {
    return Bytes.toBytesBinary(text);
  }

  static String text(byte[] bytes) {
    return Bytes.toStringBinary(bytes);
  }

  /** A put of cells that blanks separate. One without a timestamp gets the server's. */
  static Put put(byte[] row, String cells) {
    Put put = new Put(row);
    for (String cell : cells.split(" ")) {
      String[] keyAndValue = cell.split("=", 2);
      String[] key = keyAndValue[0].split("[:@]", -1);
      long timestamp = key.length > 2 ? Long.parseLong(key[2]) : Long.MAX_VALUE;
      put.addColumn(bytes(key[0]), bytes(key[1]), timestamp, bytes(keyAndValue[1]));
    }
    return put;
  }

  static Put put(String row, String cells) {
    return put(bytes(row), cells);
  }

  static String cells(Result result) {
    return describe(result, false);
  }

  static String versions(Result result) {
    return describe(result, true);
  }

  static List<Result> results(Table table, Scan scan) throws IOException {
    List<Result> results = new ArrayList<>();
    try (ResultScanner scanner = table.getScanner(scan)) {
      for (Result result = scanner.next(); result != null; result = scanner.next()) {
        results.add(result);
      }
    }
    return results;
  }

  /** What a scan returns, as {@code row row ...}. */
  static String keys(Table table, Scan scan) throws IOException {
    StringJoiner keys = new StringJoiner(" ");
    results(table, scan).forEach(result -> keys.add(text(result.getRow())));
    return keys.toString();
  }

  /** What a scan returns, as {@code row(cells) row(cells) ...}. */
  static String rows(Table table, Scan scan) throws IOException {
    StringJoiner rows = new StringJoiner(" ");
    results(table, scan).forEach(it -> rows.add(text(it.getRow()) + "(" + cells(it) + ")"));
    return rows.toString();
  }

  private static String describe(Result result, boolean withTimestamps) {
    StringJoiner cells = new StringJoiner(" ");
    for (Cell cell : result.isEmpty() ? new Cell[0] : result.rawCells()) {
      String column = text(CellUtil.cloneFamily(cell)) + ":" + text(CellUtil.cloneQualifier(cell));
      String timestamp = withTimestamps ? "@" + cell.getTimestamp() : "";
      cells.add(column + timestamp + "=" + text(CellUtil.cloneValue(cell)));
    }
    return cells.toString();
  }
}

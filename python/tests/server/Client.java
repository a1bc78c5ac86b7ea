import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;

/** Uses the JDBC driver as a BI tool does, and prints what it gets for test_server.py to check. */
public class Client {
    static void show(String label, ResultSet rows, String... columns) throws SQLException {
        var all = new ArrayList<String>();
        while (rows.next()) {
            var row = new ArrayList<String>();
            for (var column : columns) row.add(rows.getString(column));
            all.add(String.join(" ", row));
        }
        System.out.println(label + ": " + String.join(", ", all));
    }

    static void browse(DatabaseMetaData meta) throws SQLException {
        show("schemas", meta.getSchemas(), "TABLE_SCHEM");
        show("tables", meta.getTables(null, "public", "t%", new String[] {"TABLE"}), "TABLE_NAME");
        show("columns", meta.getColumns(null, "public", "trades", "%"), "COLUMN_NAME", "TYPE_NAME");
        show("decimal", meta.getColumns(null, null, "kinds", "money"), "COLUMN_SIZE", "DECIMAL_DIGITS");
        show("keys", meta.getPrimaryKeys(null, "public", "trades"), "COLUMN_NAME");
        show("references", meta.getImportedKeys(null, "public", "trades"), "FK_NAME");
        show("indexes", meta.getIndexInfo(null, "public", "trades", false, false), "INDEX_NAME");
        show("functions", meta.getFunctions(null, "public", "%"), "FUNCTION_NAME");
        show("procedures", meta.getProcedures(null, "public", "%"), "PROCEDURE_NAME");
        show("types", meta.getTypeInfo(), "TYPE_NAME");
        System.out.println("keywords: " + meta.getSQLKeywords());
        System.out.println("longest name: " + meta.getMaxColumnNameLength());
    }

    /** After five runs the driver names the statement and changes to binary. */
    static void repeat(Connection connection) throws SQLException {
        var query = connection.prepareStatement(
            "SELECT count(*) + ?, ?, ?, ?, ?, ARRAY[1, 2] FROM trades WHERE sym = ? AND ts > ?");
        for (int run = 0; run < 8; run++) {
            query.setInt(1, run);
            query.setBigDecimal(2, new BigDecimal("-12345.678").movePointLeft(run));
            query.setObject(3, LocalDate.of(1999, 12, 31));
            query.setDouble(4, 0.1);
            query.setString(5, "it's");
            query.setString(6, "BOLT");
            query.setTimestamp(7, Timestamp.valueOf("2025-03-03 09:33:00"));
            var row = query.executeQuery();
            row.next();
            System.out.println("run " + run + ": " + List.of(
                row.getLong(1), row.getObject(2), row.getObject(3, LocalDate.class),
                row.getDouble(4), row.getString(5), Arrays.toString((Object[]) row.getArray(6).getArray())));
        }
    }

    static void stream(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        var statement = connection.createStatement();
        statement.setFetchSize(1000);
        var rows = statement.executeQuery("SELECT * FROM generate_series(1, 1000000000000)");
        long sum = 0;
        for (int row = 0; row < 2500 && rows.next(); row++) sum += rows.getLong(1);
        System.out.println("streamed: " + sum);
        connection.commit();
        connection.setAutoCommit(true);
    }

    static void timeOut(Connection connection) throws SQLException {
        var statement = connection.createStatement();
        statement.setQueryTimeout(1);
        try {
            statement.executeQuery("SELECT max(n % 7) FROM generate_series(1, 1000000000000) n");
        } catch (SQLException error) {
            System.out.println("timeout: " + error.getSQLState());
        }
    }

    public static void main(String[] arguments) throws SQLException {
        try (var connection = DriverManager.getConnection(arguments[0], "transom", arguments[1])) {
            connection.setReadOnly(true);
            System.out.println("session: " + connection.getSchema() + " " + connection.getTransactionIsolation());
            browse(connection.getMetaData());
            repeat(connection);
            stream(connection);
            timeOut(connection);
            System.out.println("valid: " + connection.isValid(10));
        }
    }
}

// Spend SECONDS in compiled Java, the collector and zlib: java Orders.java SECONDS
import java.util.Arrays;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.Deflater;

public class Orders {
    static int serveOneRequest() {
        String body = IntStream.range(0, 300)
                .mapToObj(n -> String.format("{order: %d, note: %s}", n, "n".repeat(n)))
                .collect(Collectors.joining(","));
        int words = Arrays.stream(body.split("[^0-9a-z]+")).sorted()
                .collect(Collectors.groupingBy(word -> word, Collectors.counting())).size();
        Deflater deflater = new Deflater();
        deflater.setInput(body.getBytes());
        deflater.finish();
        int size = deflater.deflate(new byte[body.length()]);
        deflater.end();
        return words + size;
    }

    public static void main(String[] arguments) {
        long deadline = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        while (System.nanoTime() < deadline) {
            serveOneRequest();
        }
    }
}

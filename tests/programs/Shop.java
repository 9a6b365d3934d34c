// Known call chains. usage: Shop WORK SECONDS [ARGUMENT]
// Each call of one of its methods is on a line that ends with a comment: caller > callee.
package com.shop;

import java.io.IOException;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.ThreadFactory;

public class Shop {
    static volatile long sink;
    static volatile Object garbage;
    static long end;

    static long cpuTime() {
        return ((com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean())
            .getProcessCpuTime();
    }

    static boolean goesOn() {
        return cpuTime() < end; // goesOn > cpuTime
    }

    // ---- 3 to 1. ----

    static long spin(long turns) {
        long sum = sink;
        for (long turn = 0; turn < turns; turn++) sum = sum * 31 + (sum >> 3) + turn;
        return sum;
    }

    static void larger(long turns) {
        sink = spin(3 * turns); // larger > spin
    }

    static void smaller(long turns) {
        sink = spin(turns); // smaller > spin
    }

    static void split() {
        for (int turn = 0; turn < 20; turn++) {
            long turns = 70_000 + (sink & 0xffff); // one length could keep step with the timer
            larger(turns); // split > larger
            smaller(turns); // split > smaller
        }
    }

    // ---- Short calls of every kind, with garbage, exceptions and surprises for the compiler. ----

    interface Item {
        long price(int count);
    }

    static class Book implements Item {
        public long price(int count) {
            return tax(count); // price > tax
        }
    }

    static class Lamp implements Item {
        public long price(int count) {
            return wrap(count).length; // price > wrap
        }
    }

    static class Sofa implements Item {
        public synchronized long price(int count) {
            return many(count, 1, 2, 3, 4, 5, 6, 7, 8); // price > many
        }
    }

    static final Item[] ITEMS = {new Book(), new Lamp(), new Sofa()};
    static final Object[] SHELF = new Object[64];

    static long tax(long amount) {
        return amount * 19 / 100;
    }

    static long many(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
        return tax(a + b + c + d + e + f + g + h + i); // many > tax
    }

    static Object[] wrap(int count) {
        Object[] box = new Object[count % SHELF.length];
        System.arraycopy(SHELF, 0, box, 0, box.length);
        SHELF[count % SHELF.length] = new int[4];
        garbage = box;
        return box;
    }

    static long refund(Item item, int count) {
        return item.price(count); // refund > price
    }

    static long total(int depth, int count) {
        if (depth > 0) return 1 + total(depth - 1, count); // total > total
        try {
            return refund(count % 9973 == 0 ? null : ITEMS[count % 3], count); // total > refund
        } catch (NullPointerException expected) {
            return 0;
        }
    }

    static void mixed() {
        for (int count = 1; count < 50_000; count++) sink = total(count % 4, count); // mixed > total
    }

    // ---- The rest. ----

    static void descend(int depth) {
        if (depth > 0) descend(depth - 1); // descend > descend
        else split(); // descend > split
    }

    static native void throughC();

    static void calledBack() {
        split(); // calledBack > split
    }

    static void nap() throws InterruptedException {
        Thread.sleep(20);
        split(); // nap > split
    }

    static void inVirtualThread() {
        while (goesOn()) { // inVirtualThread > goesOn
            split(); // inVirtualThread > split
            Thread.yield();
        }
    }

    static void virtual() throws Exception {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        Object factory = Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        Thread thread = ((ThreadFactory) factory).newThread(Shop::inVirtualThread);
        thread.start();
        thread.join();
    }

    // Classes of one shape take each other's places. The thread is named after the one that runs.
    public static class Gen00000 implements Runnable {
        static long inner00000(long sum) {
            for (long turn = 0; turn < 200; turn++) sum = sum * 31 + (sum >> 3);
            return sum;
        }

        public void run() {
            long sum = 1;
            for (int turn = 0; turn < 20_000; turn++) sum = inner00000(sum);
            System.identityHashCode(sum);
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static int generation;

    static void churn(int perCollection) throws Exception {
        String number = String.valueOf(100_000 + ++generation).substring(1);
        String template = new String(Shop.class.getResourceAsStream("Shop$Gen00000.class").readAllBytes(),
                                     StandardCharsets.ISO_8859_1);
        byte[] bytes = template.replace("00000", number).getBytes(StandardCharsets.ISO_8859_1);
        Thread.currentThread().setName(number);
        ((Runnable) new Loader().define(bytes).getConstructor().newInstance()).run();
        if (generation % perCollection == 0) System.gc();
    }

    static Instrumentation instrumentation;

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    // Each time, the methods are made anew, and the old ones' memory is freed.
    static void redefine() throws Exception {
        for (Class<?> each : new Class<?>[] {Shop.class, Book.class, Lamp.class, Sofa.class}) {
            String file = "/" + each.getName().replace('.', '/') + ".class";
            byte[] bytes = Shop.class.getResourceAsStream(file).readAllBytes();
            instrumentation.redefineClasses(new ClassDefinition(each, bytes));
        }
        mixed(); // redefine > mixed
    }

    static void work(String[] arguments) throws Exception {
        switch (arguments[0]) {
        case "split": split(); break; // work > split
        case "mixed": mixed(); break; // work > mixed
        case "deep": descend(Integer.parseInt(arguments[2])); break; // work > descend
        case "native": throughC(); break; // work > throughC
        case "redefine": redefine(); break; // work > redefine
        case "nap": nap(); break; // work > nap
        case "virtual": virtual(); break; // work > virtual
        case "churn": churn(Integer.parseInt(arguments[2])); break; // work > churn
        default: throw new IOException("no such work");
        }
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("native")) System.load(arguments[2]);
        end = cpuTime() + (long) (Double.parseDouble(arguments[1]) * 1e9); // main > cpuTime
        if (System.getProperty("ready") != null) Files.createFile(Path.of(System.getProperty("ready")));
        while (goesOn()) work(arguments); // main > goesOn, main > work
    }
}

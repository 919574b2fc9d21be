import java.io.*;
import java.math.*;
import java.nio.*;
import java.nio.charset.StandardCharsets;
import java.time.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;
import java.util.regex.*;
import java.util.stream.*;
import java.util.zip.*;

/** Uses the parts of the JDK that most programs use, often enough to have them compiled. */
public class Common {
    private static final Pattern WORD = Pattern.compile("([a-z]+)[-_ ]?(\\d*)");

    private static int text(String line) {
        StringBuilder built = new StringBuilder();
        for (String word : line.split(" ")) {
            built.append(word.toUpperCase(Locale.ROOT).toLowerCase(Locale.ROOT).trim().replace('a', 'b')).append(word.length());
            if (word.startsWith("ab") || word.endsWith("1") || word.contains("cd") || word.equalsIgnoreCase(line)) built.append('!');
            built.append(word.substring(word.indexOf('c') + 1)).append(word.lastIndexOf('e')).append(word.compareTo(line));
        }
        for (Matcher matcher = WORD.matcher(line); matcher.find(); ) built.append(matcher.group(1));
        byte[] bytes = built.toString().getBytes(StandardCharsets.UTF_8);
        return new String(bytes, StandardCharsets.UTF_8).hashCode() + String.format("%s %5d", line, bytes.length).length();
    }

    private static int numbers(long seed) {
        long sum = Long.parseLong(Long.toString(seed)) + Integer.parseInt(Integer.toString((int) seed));
        sum += (long) Double.parseDouble(Double.toString(seed / 7.0)) + Long.toHexString(seed).length();
        sum += new BigDecimal(BigInteger.valueOf(seed).pow(3)).movePointLeft(2).add(BigDecimal.ONE).toString().length();
        return (int) sum + LocalDate.ofEpochDay(seed & 0xffff).toString().length();
    }

    private static int collections(List<String> words) {
        int sum = 0;
        for (Map<String, Integer> map : List.<Map<String, Integer>>of(
                new HashMap<>(), new LinkedHashMap<>(), new TreeMap<>(), new ConcurrentHashMap<>(), new IdentityHashMap<>())) {
            for (String word : words) map.put(word, map.getOrDefault(word, 0) + 1);
            for (Map.Entry<String, Integer> entry : map.entrySet()) sum += entry.getValue();
            for (String word : words) sum += map.containsKey(word) ? map.remove(word) : map.computeIfAbsent(word, String::length);
        }
        for (Collection<String> all : List.<Collection<String>>of(
                new ArrayList<>(), new LinkedList<>(), new ArrayDeque<>(), new HashSet<>(), new PriorityQueue<>())) {
            all.addAll(words);
            all.removeIf(String::isEmpty);
            for (String word : all) sum += all.contains(word) ? 1 : 0;
        }
        int[] lengths = words.stream().filter(word -> !word.isEmpty()).mapToInt(String::hashCode).toArray();
        Arrays.sort(lengths);
        return sum + words.stream().sorted().distinct().collect(Collectors.joining(",")).length();
    }

    private static int streams(String line) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (PrintStream out = new PrintStream(new BufferedOutputStream(new DeflaterOutputStream(bytes)))) {
            for (int i = 0; i < 10; i++) out.println(line);
        }
        InputStream in = new InflaterInputStream(new ByteArrayInputStream(bytes.toByteArray()));
        try (BufferedReader reader = new BufferedReader(new InputStreamReader(in, StandardCharsets.UTF_8))) {
            return ByteBuffer.allocate(16).putLong(reader.lines().count()).putInt(1).flip().getInt();
        }
    }

    public static void main(String[] args) throws IOException {
        Random random = new Random(1);
        Lock lock = new ReentrantLock();
        AtomicLong total = new AtomicLong();
        for (int round = 0; round < 3000; round++) {
            List<String> words = new ArrayList<>();
            for (int i = random.nextInt(40); i >= 0; i--) words.add(Integer.toString(random.nextInt(1 << random.nextInt(30)), 36));
            String line = String.join(" ", words) + (round % 16 == 0 ? " \u20ac" : "");
            lock.lock();
            total.addAndGet(text(line) + numbers(random.nextLong() >> round) + collections(words) + streams(line));
            lock.unlock();
        }
    }
}

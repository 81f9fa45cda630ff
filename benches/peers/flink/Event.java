/** One input event. Public fields and a public constructor let Flink use its POJO serializer. */
public final class Event {
  static final int A = 0;
  static final int B = 1;
  static final int C = 2;
  static final int D = 3;

  private static final int KEYS = 10_000;
  private static final int EVENTS_PER_MS = 10;

  public long ts;
  public long value;
  public int key;
  public int kind;

  public Event() {}

  /** The same events as {@code events} in benches/workloads/input.rs. */
  static Event[] generate(int count, long seed) {
    Event[] events = new Event[count];
    for (int index = 0; index < count; index++) {
      long bits = splitmix64(seed, index);
      Event event = new Event();
      event.ts = index / EVENTS_PER_MS;
      event.value = (bits >>> 40) % 1000;
      event.key = Integer.remainderUnsigned((int) bits, KEYS);
      event.kind = (int) (bits >>> 32) & 3;
      events[index] = event;
    }
    return events;
  }

  private static long splitmix64(long seed, long index) {
    long z = seed + (index + 1) * 0x9E3779B97F4A7C15L;
    z = (z ^ (z >>> 30)) * 0xBF58476D1CE4E5B9L;
    z = (z ^ (z >>> 27)) * 0x94D049BB133111EBL;
    return z ^ (z >>> 31);
  }
}

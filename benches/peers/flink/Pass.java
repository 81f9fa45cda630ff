import org.apache.flink.streaming.api.functions.sink.legacy.SinkFunction;

/** One pass over the input, timed from the first event to the last result. */
final class Pass {
  /** Flink serializes sources and sinks, so they find their pass here, in the same JVM. */
  static volatile Pass current;

  final Event[] events;
  long count;
  long sum;
  private long startNanos;
  private long endNanos;

  Pass(Event[] events) {
    this.events = events;
  }

  void startClock() {
    startNanos = System.nanoTime();
  }

  double seconds() {
    return (endNanos - startNanos) / 1e9;
  }

  /** Sums checksum terms, and stops the clock after the last. */
  @SuppressWarnings("deprecation") // The lightest sink there is: one call a record.
  static final class Sink implements SinkFunction<Long> {
    private long count;
    private long sum;

    @Override
    public void invoke(Long term, Context context) {
      count++;
      sum += term;
    }

    @Override
    public void finish() {
      current.endNanos = System.nanoTime();
      current.count = count;
      current.sum = sum;
    }
  }
}

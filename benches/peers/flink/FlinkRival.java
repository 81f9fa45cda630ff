import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Times one engine workload on Flink, and prints the checksum and median rate as JSON. */
public final class FlinkRival {
  /** Untimed passes go on for this long, so that the JIT compiler has settled. */
  private static final double WARM_UP_SECONDS = 3;

  /** Ends the warm-up on a tiny input, where starting a job takes far longer than running it. */
  private static final int MAX_WARM_UP_PASSES = 6;

  private static final int TIMED_PASSES = 3;

  private static final List<String> ADDRESS_OPTIONS =
      List.of(
          "rest.address",
          "rest.bind-address",
          "jobmanager.rpc.address",
          "jobmanager.bind-host",
          "taskmanager.host",
          "taskmanager.bind-host");

  public static void main(String[] arguments) {
    if (arguments.length != 3) {
      System.err.println("usage: FlinkRival WORKLOAD EVENTS SEED");
      System.exit(2);
    }
    // Exits explicitly, because Flink's threads can outlive a job.
    try {
      measure(arguments[0], Integer.parseInt(arguments[1]), Long.parseUnsignedLong(arguments[2]));
      System.exit(0);
    } catch (Throwable error) {
      error.printStackTrace();
      System.exit(1);
    }
  }

  private static void measure(String workload, int count, long seed) throws Exception {
    if (count < 1) {
      throw new IllegalArgumentException("EVENTS must be at least 1");
    }
    Event[] events = Event.generate(count, seed);
    // Moves the input to the old generation, so that no pass pays for copying it.
    System.gc();

    Pass first = run(workload, events);
    double warmedUp = first.seconds();
    for (int passes = 1; warmedUp < WARM_UP_SECONDS && passes < MAX_WARM_UP_PASSES; passes++) {
      warmedUp += run(workload, events).seconds();
    }

    double[] seconds = new double[TIMED_PASSES];
    for (int index = 0; index < TIMED_PASSES; index++) {
      Pass pass = run(workload, events);
      if (pass.count != first.count || pass.sum != first.sum) {
        throw new IllegalStateException("passes disagree on the checksum");
      }
      seconds[index] = pass.seconds();
    }
    Arrays.sort(seconds);

    System.out.printf(
        Locale.ROOT,
        "{\"count\": %d, \"sum\": %d, \"events_per_second\": %.0f}%n",
        first.count,
        first.sum,
        count / seconds[TIMED_PASSES / 2]);
  }

  @SuppressWarnings("deprecation") // For addSink: see Pass.Sink.
  private static Pass run(String workload, Event[] events) throws Exception {
    Pass.current = new Pass(events);
    var environment = StreamExecutionEnvironment.createLocalEnvironment(1, configuration());
    var source =
        environment.fromSource(
            new EventSource(),
            WatermarkStrategy.noWatermarks(), // The source emits its own.
            "events",
            TypeInformation.of(Event.class));
    Queries.build(workload, source).addSink(new Pass.Sink());
    environment.execute(workload);
    return Pass.current;
  }

  private static Configuration configuration() {
    var configuration = new Configuration();
    for (String option : ADDRESS_OPTIONS) {
      configuration.setString(option, "127.0.0.1");
    }
    // Fail rather than fall back on the slow Kryo serializer.
    configuration.setString("pipeline.generic-types", "false");
    // No copy of a record between chained operators.
    configuration.setString("pipeline.object-reuse", "true");
    // One key group: one state table and one timer queue.
    configuration.setString("pipeline.max-parallelism", "1");
    configuration.setString("taskmanager.memory.managed.size", "128m");
    return configuration;
  }
}

import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.functions.PatternProcessFunction;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.util.Collector;

/** The workloads on Flink's own windows, join and CEP library. Each yields checksum terms. */
public final class Queries {
  private Queries() {}

  static DataStream<Long> build(String workload, DataStream<Event> events) {
    return switch (workload) {
      case "W1" -> filter(events);
      case "W2" -> tumblingMean(events);
      case "W4" -> slidingJoin(events);
      case "W5" -> sequence(events, a().followedBy("b").where(is(Event.B)));
      case "W6" -> absence(events);
      case "W7" -> sequence(
          events, a().followedBy("b").where(is(Event.B)).oneOrMore().greedy().until(is(Event.C)));
      default -> throw new IllegalArgumentException(
          "Flink runs W1, W2, W4, W5, W6 and W7, not " + workload);
    };
  }

  private static DataStream<Long> filter(DataStream<Event> events) {
    return events
        .filter(event -> event.value > 500 && event.kind != Event.D)
        .map(event -> event.key + 2 * event.value + 1, Types.LONG);
  }

  private static DataStream<Long> tumblingMean(DataStream<Event> events) {
    return byKey(events)
        .window(TumblingEventTimeWindows.of(Duration.ofSeconds(1)))
        .aggregate(new Mean());
  }

  private static DataStream<Long> slidingJoin(DataStream<Event> events) {
    return byKey(events.filter(event -> event.kind == Event.A))
        .intervalJoin(byKey(events.filter(event -> event.kind == Event.B)))
        .between(Duration.ofMillis(-999), Duration.ofMillis(999)) // The bounds are inclusive.
        .process(new BothValues());
  }

  private static DataStream<Long> sequence(DataStream<Event> events, Pattern<Event, Event> aThenB) {
    var pattern = aThenB.followedBy("c").where(is(Event.C)).within(Duration.ofSeconds(10));
    return CEP.pattern(byKey(events.filter(event -> event.kind <= Event.C)), pattern)
        .inEventTime()
        .process(new AllValues(), Types.LONG);
  }

  private static DataStream<Long> absence(DataStream<Event> events) {
    var pattern = a().notFollowedBy("b").where(is(Event.B)).within(Duration.ofSeconds(5));
    return CEP.pattern(byKey(events.filter(event -> event.kind <= Event.B)), pattern)
        .inEventTime()
        .process(new KeyAndValue(), Types.LONG);
  }

  /** Unlike keyBy, keeps the operators chained: at parallelism 1 there is nothing to shuffle. */
  private static KeyedStream<Event, Integer> byKey(DataStream<Event> events) {
    return DataStreamUtils.reinterpretAsKeyedStream(events, event -> event.key, Types.INT);
  }

  private static Pattern<Event, Event> a() {
    return Pattern.<Event>begin("a").where(is(Event.A));
  }

  private static SimpleCondition<Event> is(int kind) {
    return new SimpleCondition<>() {
      @Override
      public boolean filter(Event event) {
        return event.kind == kind;
      }
    };
  }

  /** Public, so that Flink treats it as a POJO. */
  public static final class Total {
    public long sum;
    public long count;
    public int key;
  }

  private static final class Mean implements AggregateFunction<Event, Total, Long> {
    @Override
    public Total createAccumulator() {
      return new Total();
    }

    @Override
    public Total add(Event event, Total total) {
      total.sum += event.value;
      total.count++;
      total.key = event.key;
      return total;
    }

    @Override
    public Total merge(Total total, Total other) {
      total.sum += other.sum;
      total.count += other.count;
      return total;
    }

    @Override
    public Long getResult(Total total) {
      return total.key + Math.round((double) total.sum / total.count * 1000.0);
    }
  }

  private static final class BothValues extends ProcessJoinFunction<Event, Event, Long> {
    @Override
    public void processElement(Event a, Event b, Context context, Collector<Long> terms) {
      terms.collect(a.value + b.value);
    }
  }

  private static final class AllValues extends PatternProcessFunction<Event, Long> {
    @Override
    public void processMatch(
        Map<String, List<Event>> match, Context context, Collector<Long> terms) {
      long sum = 0;
      for (List<Event> step : match.values()) {
        for (Event event : step) {
          sum += event.value;
        }
      }
      terms.collect(sum);
    }
  }

  private static final class KeyAndValue extends PatternProcessFunction<Event, Long> {
    @Override
    public void processMatch(
        Map<String, List<Event>> match, Context context, Collector<Long> terms) {
      Event a = match.get("a").get(0);
      terms.collect(a.key + a.value);
    }
  }
}

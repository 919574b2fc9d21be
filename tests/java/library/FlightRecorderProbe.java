import jdk.jfr.Event;
import jdk.jfr.FlightRecorder;
import jdk.jfr.Name;
import jdk.jfr.Recording;

/** There is no flight recorder. Programs that ask for it are told so, and those that only emit events go on. */
public class FlightRecorderProbe {
    @Name("test.Request")
    static class Request extends Event { String path; }

    public static void main(String[] args) {
        Check.value("available", FlightRecorder::isAvailable);
        Check.action("register", () -> FlightRecorder.register(Request.class));
        Check.action("periodic", () -> FlightRecorder.addPeriodicEvent(Request.class, () -> {}));
        Check.value("event", () -> {
            Request request = new Request();
            request.begin();
            request.path = "/";
            request.commit();
            return request.isEnabled();
        });
        Check.value("recorder", FlightRecorder::getFlightRecorder);
        Check.value("recording", Recording::new);
        Check.value("beans", () -> java.lang.management.ManagementFactory.getPlatformMBeanServer().getMBeanCount() > 0);
    }
}

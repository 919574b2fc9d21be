# Spring Boot serves requests from H2 under the OpenTelemetry agent, which logs its spans.
# needs: org.springframework.boot:spring-boot-starter-web:3.5.6 org.springframework.boot:spring-boot-starter-jdbc:3.5.6
# needs: com.h2database:h2:2.3.232 io.opentelemetry.javaagent:opentelemetry-javaagent:2.20.1
agent=$(echo "$LIB"/opentelemetry-javaagent-*.jar)
path=$(printf '%s\n' "$LIB"/*.jar | grep -vxF "$agent" | paste -sd:)
export OTEL_TRACES_EXPORTER=console OTEL_METRICS_EXPORTER=none OTEL_LOGS_EXPORTER=none
java "-javaagent:$agent" -cp ".:$path" shop.Shop \
    --server.address=127.0.0.1 --server.port=0 --spring.datasource.name=shop --spring.datasource.generate-unique-name=false > log 2>&1 || { cat log; exit 1; }
grep '^answer' log
grep -E ' (ERROR|WARN) ' log | sed -E 's/.* (ERROR|WARN) /\1 /' | grep -v 'OpenJDK'
sed -nE "s/.*LoggingSpanExporter - ('.*') : \w+ \w+ (\w+ \[tracer: [^:]*).*/\1 \2/p" log | sort

# modes: mixed
# A seeded batch of malformed requests leaves the VM running, and answering.
. "$HERE/support/lib.sh"
compile Target.java Client.java Mangler.java
start -XX:+StartAttachListener Target
"$JAVA" Mangler "$PID"
"$(dirname "$DEWAR")/dewarctl" explain --pid "$PID" | head -1
stop

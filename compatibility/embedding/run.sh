# A C program loads libjvm.so, makes a VM, and calls it from a second thread.
# tools: gcc
gcc -Wall -Werror -I"$JAVA_HOME"/include{,/linux} -o host host.c -pthread -ldl && ./host "$JAVA_HOME/lib/server/libjvm.so"

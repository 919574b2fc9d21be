# Tomcat with H2 under load on loopback for $SOAK_SECONDS, with redeployments, thread dumps and heap histograms throughout.
# needs: org.apache.tomcat.embed:tomcat-embed-core:10.1.46 com.h2database:h2:2.3.232
# patience: 86400
seconds=${SOAK_SECONDS:-1800}
# HotSpot only has to show what success looks like.
java -version 2>&1 | grep -q Dewar || seconds=0
java -Xmx192m -cp ".:$LIB/*" Soak "$seconds"

# Groovy runs a script whose call sites change their targets.
# needs: org.apache.groovy:groovy:5.0.1
java -cp "$LIB/*" groovy.ui.GroovyMain script.groovy

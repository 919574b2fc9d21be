# A Swing window opens, is painted, and takes a click.
# tools: xvfb-run
xvfb-run -a java -cp . Window

# modes: mixed
# jstat's columns are numbers that move the right way. Sizes are in KB; the heap is 131072 KB.
. "$HERE/support/lib.sh"
compile Target.java
start -Xmx128m -cp . Target

# sample OPTION PREFIX: one reading, kept as awk assignments such as oldYGC=3.
values=()
sample() {
    local names row i
    { read -r -a names; read -r -a row; } < <(tool jstat "$1" "$PID")
    for i in "${!row[@]}"; do values+=(-v "$2${names[i]}=${row[i]}"); done
}
holds() { fact "$1" awk "${values[@]}" "function number(x) { return x ~ /^[0-9.]+\$/ } BEGIN { exit !($2) }"; }

sample -gc old
sample -class old
ask churn
sample -gc ""
holds "young collections grew" 'number(YGC) && YGC > oldYGC'
holds "their time is a number" 'number(YGCT) && GCT >= YGCT'
ask retain
ask collect
sample -gc full
holds "System.gc() is a full collection" 'number(fullFGC) && fullFGC > FGC'
holds "the retained 32 MB are in use" 'fullOU + fullEU + fullS0U + fullS1U > 30000 && fullOU < 80000'
holds "use is within capacity" 'number(fullOU) && number(fullEU) && fullOU <= fullOC && fullEU <= fullEC'
holds "class metadata is reported" 'number(fullMU) && fullMU > 0 && fullMU <= fullMC'
sample -gcutil ""
holds "percentages" 'number(O) && number(E) && O > 0 && O <= 100 && E <= 100'
sample -gccapacity ""
holds "capacities respect -Xmx" 'number(OGCMX) && number(NGCMX) && OGC <= OGCMX && NGC <= NGCMX && NGC + OGC <= 131072 && NGCMX + OGCMX > 100000'
ask release
ask collect
sample -gc freed
holds "use fell after release" 'freedOU + freedEU < fullOU + fullEU - 25000'
ask classes
sample -class ""
holds "300 more classes" 'Loaded >= oldLoaded + 300'
ask heat
sample -compiler ""
holds "methods were compiled, if there is a compiler" "Compiled > 0 || \"$REPLY\" == \"interpreted\""
echo "three samples and a heading: $(tool jstat -gcutil -t "$PID" 20 3 | wc -l) lines"
stop

@groovy.transform.Canonical
class Point {
    int x, y
    def methodMissing(String name, arguments) { "no $name$arguments" }
    def size() { x + y }
}

def total = { things -> (1..50000).sum { things[it % things.size()].size() } }
def things = [new Point(1, 2), 'four', [1, 2], [a: 1]]
println total(things)
Point.metaClass.size = { -> 100 }
println total([new Point(1, 2), 'four'])
println new Point(3, 4).turn(90)
println new GroovyShell().evaluate('(1..10).collect { it ** 2 }.findAll { it % 2 }')

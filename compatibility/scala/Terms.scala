enum Term:
  case Number(value: Int)
  case Sum(left: Term, right: Term)

extension (term: Term) def result: Int = term match
  case Term.Number(value) => value
  case Term.Sum(left, right) => left.result + right.result

@main def terms() = println((1 to 100).map(Term.Number(_)).reduce(Term.Sum(_, _)).result)

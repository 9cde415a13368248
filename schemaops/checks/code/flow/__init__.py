"""An abstract interpreter: it walks Python in execution order, without running it.

Each expression evaluates to a `Value`, which holds what is known of it. Each statement runs once,
a loop's body too, and both sides of an unknown branch are run and their variables merged. Calls
of the repository's own code are followed. Calls of libraries are passed to the rules.

Each module imports only those listed after it.

| Module        | Job                                                                 |
|---------------|---------------------------------------------------------------------|
| `program`     | Follows a whole file. Start reading here.                           |
| `statements`  | A handler for each kind of statement                                |
| `expressions` | A handler for each kind of expression                               |
| `subscripts`  | Which rows and columns `table[key]` holds                           |
| `calls`       | Evaluates arguments, and sends a call to `functions` or `library`   |
| `library`     | What a library's function or method returns                         |
| `assignments` | Binds values to variables, attributes and entries                   |
| `names`       | Looks up variables, attributes and imports                          |
| `functions`   | Defines and enters the repository's functions and classes           |
| `interpreter` | The state that they all share                                       |
| `budget`      | Limits on which calls are followed                                  |
| `scopes`      | Variables, and the objects that the repository's code defines       |
"""

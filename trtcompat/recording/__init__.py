"""Recording what a program's engines were given and answered, and holding a later run to that.

`tap` sees each call and hands it to a `spool`, which all the program's processes write
to. Afterwards the spool becomes a file (`archive`), or is compared with one (`differences`).
"""

from orthospark.cli.main import main

main(prog_name="orthospark")

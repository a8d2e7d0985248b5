from rulemill.cli import main

main()

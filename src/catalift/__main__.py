from catalift.cli import main

main()

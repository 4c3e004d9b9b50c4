package main

func Example() {
	main()
	// Output:
	// warnings: []
	// main.remember 409600
}

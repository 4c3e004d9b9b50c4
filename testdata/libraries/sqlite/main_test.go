package main

func Example() {
	main()
	// Output: forgetsItsStatements holds over 500 bytes for each: true
}

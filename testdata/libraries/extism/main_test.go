package main

// Each call keeps 1,000 bytes, and frees a greeting of 7 bytes plus the name.
func Example() {
	main()
	// Output:
	// Hello, Ada! Hello, Grace!
	// live with warnings []
	//   main_1 remember_caller 100000
	//   main_2 remember_caller 20000
	// total with warnings []
	//   main_1 remember_caller 100000
	//   main_1 compose 1000
	//   main_2 remember_caller 20000
	//   main_2 compose 240
	// live with warnings []
	//   main_2 remember_caller 20000
}
